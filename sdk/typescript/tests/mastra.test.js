import { MastraHost } from "./hosts/mastra.js";
import { testScenarios } from "./scenarios.js";

testScenarios(MastraHost);
