#!/usr/bin/env node
import * as scenario from '../commands/scenario.js';
import { runAs } from '../frame.js';

await runAs('scenario_runner', scenario);
