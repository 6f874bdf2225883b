#!/usr/bin/env node
import { pngUtils } from '../commands/image-utils.js';
import { runAs } from '../frame.js';

await runAs('png_utils', pngUtils);
