#!/usr/bin/env node
import * as dump from '../commands/dump.js';
import { runAs } from '../frame.js';

await runAs('vgf_dump', dump);
