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
  formats: ['graph', 'spirv'],
  compiler: ['formats'],
};
const HOSTED = {
  host: ['formats'],
  gpu: ['host', 'compiler'],
  runtime: ['gpu'],
  cli: ['runtime'],
};
const BUILDS_ON = { ...PORTABLE, ...HOSTED };

/** Passes decide and kernels obey, so the two meet only in `compiler/schedule`. */
const STRANGERS = ['compiler/passes/', 'compiler/kernels/'];

const reachable = (folder) => [folder, ...BUILDS_ON[folder].flatMap(reachable)];
const inSource = (path) => relative(resolve(import.meta.dirname, 'src'), path).replaceAll(sep, '/');

const importOrder = {
  create(context) {
    const file = inSource(context.filename);
    const [from] = file.split('/');
    const side = STRANGERS.find((folder) => file.startsWith(folder));
    const check = ({ source }) => {
      if (typeof source?.value !== 'string' || !source.value.startsWith('.')) return;
      const target = inSource(resolve(dirname(context.filename), source.value));
      const crosses = side && STRANGERS.some((folder) => folder !== side && target.startsWith(folder));
      if (crosses || !reachable(from).includes(target.split('/')[0])) {
        context.report({ node: source, message: `${side ?? `${from}/`} may not import ${target}` });
      }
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
