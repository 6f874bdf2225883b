#!/usr/bin/env node
import * as convert from '../commands/convert.js';
import { runAs } from '../frame.js';

await runAs('model-converter', convert);
