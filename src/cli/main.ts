#!/usr/bin/env node
import { packageVersion } from '../host/package.js';
import { addExamples, newProgram, runProgram } from './frame.js';
import { COMMANDS } from './registry.js';

// Positional options let a command have a `--version` of its own, and `launch` pass options on.
const program = newProgram('scoria')
  .description('Machine learning and compute on any Vulkan device')
  .version(packageVersion(), '-v, --version')
  .enablePositionalOptions();
addExamples(program, 'run model.onnx -i photo.jpg --labels labels.txt', 'launch -- ./my-application', 'help run');

const [first, second] = process.argv.slice(2);
const chosen = first === 'help' ? second : first;
let failureStatus: number | undefined;
for (const [name, entry] of Object.entries(COMMANDS)) {
  const command = program.command(name).description(entry.summary);
  if (name !== chosen) continue;
  const module = await entry.load();
  module.define(command);
  failureStatus = module.failureStatus;
}
await runProgram(program, failureStatus);
