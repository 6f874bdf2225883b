#!/usr/bin/env node
import * as update from '../commands/update.js';
import { runAs } from '../frame.js';

await runAs('vgf_updater', update);
