import { AiHost } from "./hosts/ai.js";
import { testScenarios } from "./scenarios.js";

testScenarios(AiHost);
