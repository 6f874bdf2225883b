// `npm run setup` starts here, since nothing is installed yet: this installs the npm packages, then runs setup.ts.
import { spawnSync } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import process from 'node:process';

const read = (path) => (existsSync(path) ? JSON.parse(readFileSync(path, 'utf8')) : {});

function node(...args) {
  const { status } = spawnSync(process.execPath, args, { stdio: ['inherit', process.stderr, 'inherit'] });
  if (status !== 0) process.exit(status ?? 1);
}

const installed = Object.entries(read('package-lock.json').packages).every(
  ([folder, { version, optional }]) => !folder || optional || read(`${folder}/package.json`).version === version,
);
// Under `npm pack --dry-run` the flag is inherited, and `prepare` would run this script again.
const flags = ['--include=dev', '--ignore-scripts', '--no-save', '--no-dry-run', '--no-audit', '--no-fund'];
if (!installed) node(process.env.npm_execpath, 'install', ...flags);
node('node_modules/tsx/dist/cli.mjs', 'tools/setup.ts', ...process.argv.slice(2));
