import { OpenAiHost } from "./hosts/openai-agents.js";
import { testScenarios } from "./scenarios.js";

testScenarios(OpenAiHost);
