import { dirname, relative, resolve, sep } from 'node:path';
import js from '@eslint/js';
import { defineConfig } from 'eslint/config';
import typescript from 'typescript-eslint';

/**
 * Each folder of `src/`, with the folders that it builds on; it may also import whatever those may.
 * Portable folders use no Node API, since they also run in browsers and in the layer's QuickJS.
 */
const PORTABLE = {
  base: [],
  spirv: ['base'],
  graph: ['base'],
  plan: ['base'],
  shader: ['spirv', 'plan'],
  reference: ['graph'],
  schedule: ['graph', 'plan'],
  passes: ['schedule', 'reference'],
  kernels: ['shader', 'schedule'],
  rewrite: ['spirv', 'plan'],
  formats: ['graph', 'spirv', 'passes'],
  compiler: ['passes', 'kernels', 'rewrite', 'formats'],
  convert: ['formats', 'passes'],
};
const HOSTED = {
  install: ['base'],
  io: ['convert'],
  vulkan: ['install'],
  compute: ['vulkan', 'shader', 'io'],
  runtime: ['compute', 'formats', 'reference', 'convert'],
  scenario: ['runtime'],
  tune: ['runtime'],
  cli: ['scenario', 'compiler', 'tune'],
};
const BUILDS_ON = { ...PORTABLE, ...HOSTED };

const reachable = (folder) => [folder, ...BUILDS_ON[folder].flatMap(reachable)];
const folderOf = (path) => relative(resolve(import.meta.dirname, 'src'), path).split(sep)[0];

const importOrder = {
  create(context) {
    const from = folderOf(context.filename);
    const check = ({ source }) => {
      if (typeof source?.value !== 'string' || !source.value.startsWith('.')) return;
      const to = folderOf(resolve(dirname(context.filename), source.value));
      if (!reachable(from).includes(to)) context.report({ node: source, message: `${from}/ may not import ${to}` });
    };
    if (from in BUILDS_ON) return { 'ImportDeclaration, ImportExpression, :matches([type=/^Export/])': check };
    return { Program: (node) => context.report({ node, message: `give ${from}/ its place in eslint.config.js` }) };
  },
};

const HOST_GLOBALS = ['process', 'Buffer', 'require', 'global', 'console', 'fetch', 'setTimeout', 'performance'];
const ABSENT_IN_QUICKJS = ['TextDecoder', 'TextEncoder', 'structuredClone', 'URL', 'Intl'];
const EMBEDDED = reachable('compiler').map((folder) => (folder === 'formats' ? 'formats/spirv-graph' : folder));

export default defineConfig(
  { ignores: ['dist', 'build', 'native/target'] },
  js.configs.recommended,
  typescript.configs.recommended,
  {
    rules: {
      eqeqeq: 'error',
      '@typescript-eslint/no-unused-vars': ['error', { argsIgnorePattern: '^_', ignoreRestSiblings: true }],
    },
  },
  {
    files: ['{src,tools,bench,examples}/**/*.ts'],
    rules: {
      '@typescript-eslint/explicit-function-return-type': ['error', { allowExpressions: true }],
      '@typescript-eslint/explicit-module-boundary-types': 'error',
    },
  },
  {
    files: ['src/*/**/*.ts'],
    plugins: { scoria: { rules: { 'import-order': importOrder } } },
    rules: { 'scoria/import-order': 'error' },
  },
  {
    files: Object.keys(PORTABLE).map((folder) => `src/${folder}/**/*.ts`),
    rules: {
      'no-restricted-imports': ['error', { patterns: [{ group: ['node:*', 'koffi'], message: 'Keep it portable.' }] }],
      'no-restricted-globals': ['error', ...HOST_GLOBALS],
    },
  },
  {
    files: EMBEDDED.map((folder) => `src/${folder}/**/*.ts`),
    // Only the file formats use it.
    ignores: ['src/base/utf8.ts'],
    rules: { 'no-restricted-globals': ['error', ...HOST_GLOBALS, ...ABSENT_IN_QUICKJS] },
  },
);
