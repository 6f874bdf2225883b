/** What each entry point exports, and the declaration of every type that those exports reach, from `dist/`. */
import { join, relative } from 'node:path';
import ts from 'typescript';
import manifest from '../../package.json' with { type: 'json' };
import { ScoriaError } from '../../src/base/errors.js';
import { PACKAGE_ROOT } from '../../src/host/package.js';
import type { Section } from './section.js';

const DIST = join(PACKAGE_ROOT, 'dist');

/** `values` are the exports that exist at run time: functions, classes and constants. */
export function declarationReport(): { sections: Section[]; values: string[] } {
  const entries = Object.entries(manifest.exports)
    .filter(([, file]) => file.endsWith('.js'))
    .map(([path, file]) => [manifest.name + path.slice(1), join(PACKAGE_ROOT, file.replace(/js$/, 'd.ts'))])
    .sort();
  const files = entries.map(([, file]) => file);
  // Only names are resolved, and the standard library's are not ours.
  const program = ts.createProgram(files, { module: ts.ModuleKind.NodeNext, noLib: true, types: [] });
  const checker = program.getTypeChecker();
  const reached = new Set<ts.Node>();

  const resolve = (symbol: ts.Symbol | undefined): ts.Symbol | undefined =>
    symbol && symbol.flags & ts.SymbolFlags.Alias ? checker.getAliasedSymbol(symbol) : symbol;
  const reach = (symbol: ts.Symbol | undefined): void => {
    const target = resolve(symbol);
    for (const declaration of target?.declarations ?? []) {
      if (!isOurs(declaration) || reached.has(declaration)) continue;
      if (ts.isSourceFile(declaration)) {
        checker.getExportsOfModule(target!).forEach(reach);
      } else if (ts.isVariableDeclaration(declaration) || ts.isSourceFile(declaration.parent)) {
        reached.add(declaration);
        visit(declaration);
      }
    }
  };
  const visit = (node: ts.Node): void => {
    if (ts.isIdentifier(node)) reach(checker.getSymbolAtLocation(node));
    // `module.Name` reaches one name, not the whole module.
    else if (ts.isQualifiedName(node)) visit(node.right);
    else ts.forEachChild(node, visit);
  };

  const values = new Set<string>();
  const exports = entries.map(([name, file]): Section => {
    const source = program.getSourceFile(file);
    const module = source && checker.getSymbolAtLocation(source);
    if (!module) throw new ScoriaError(`the entry point ${name} does not exist`);
    const symbols = checker.getExportsOfModule(module);
    symbols.forEach(reach);
    for (const symbol of symbols) {
      const isType = symbol.declarations?.some(ts.isTypeOnlyExportDeclaration);
      if (!isType && (resolve(symbol)?.flags ?? 0) & ts.SymbolFlags.Value) values.add(symbol.name);
    }
    return [`Exports of ${name}`, symbols.map((symbol) => symbol.name).sort()];
  });
  return { sections: [...exports, ['Declarations', [...reached].map(print).sort()]], values: [...values] };
}

/** Tables generated from a registry follow that registry, and would drown the rest. */
function isOurs(node: ts.Node): boolean {
  return !/^\.\.|generated/.test(relative(DIST, node.getSourceFile().fileName));
}

const printer = ts.createPrinter({ removeComments: true, newLine: ts.NewLineKind.LineFeed });

function print(declaration: ts.Node): string {
  const text = printer.printNode(ts.EmitHint.Unspecified, declaration, declaration.getSourceFile());
  return (ts.isVariableDeclaration(declaration) ? `const ${text};` : text)
    .replace(/^(export )?(declare )?/, '')
    .replace(/import\(["'][^)]*\)\./g, '')
    .replace(/\n *(private (?!constructor)|#private).*/g, '');
}
