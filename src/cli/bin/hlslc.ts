#!/usr/bin/env node
import { shaderCompiler } from '../commands/compile-shader.js';
import { runAs } from '../frame.js';

await runAs('hlslc', shaderCompiler('hlsl'));
