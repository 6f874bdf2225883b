#!/usr/bin/env node
import { ddsUtils } from '../commands/image-utils.js';
import { runAs } from '../frame.js';

await runAs('dds_utils', ddsUtils);
