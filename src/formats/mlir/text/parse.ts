/**
 * Parses MLIR text: any operation in the generic syntax, and the custom syntax of modules, functions and TOSA. LLVM has
 * changed TOSA's twice, so its attributes are taken as `{name = value}`, `name(value)` and `name<CASE>` alike.
 */
import { decodeUtf8, encodeUtf8 } from '../../../base/utf8.js';
import { tosaOperator } from '../../tosa/program.js';
import { isConstantOperation, operatorName } from '../names.js';
import {
  Limits,
  type MlirAttribute,
  type MlirBlock,
  type MlirOperation,
  type MlirType,
  type MlirValue,
  typeName,
} from '../ir.js';
import { AttributeParser } from './attributes.js';
import { Scanner } from './scanner.js';

/** What an operation's own syntax gives. */
interface Body {
  readonly operands?: readonly MlirValue[];
  readonly resultTypes?: readonly MlirType[];
  readonly blocks?: readonly MlirBlock[];
}

type Attributes = Map<string, MlirAttribute>;
type Scope = Map<string, readonly MlirValue[]>;

const SHORT_NAMES: ReadonlyMap<string, string> = new Map([
  ['module', 'builtin.module'],
  ['func', 'func.func'],
  ['return', 'func.return'],
  ['call', 'func.call'],
]);

/** The operations at the top of the file. */
export function parseMlirText(bytes: Uint8Array): MlirOperation[] {
  return new Parser(new Scanner(bytes)).file();
}

class Parser {
  private readonly limits = new Limits();
  private readonly attributes: AttributeParser;
  private readonly scopes: Scope[] = [new Map()];
  /** A location's alias may be defined after its use. */
  private readonly aliasedLocations: [{ location: string }, string][] = [];

  constructor(private readonly scanner: Scanner) {
    this.attributes = new AttributeParser(scanner, this.limits);
  }

  file(): MlirOperation[] {
    const { scanner, attributes } = this;
    const operations: MlirOperation[] = [];
    while (scanner.peek() !== '') {
      if (scanner.accept('#')) attributes.attributeAliases.set(this.aliasName(), attributes.attribute());
      else if (scanner.accept('!')) attributes.typeAliases.set(this.aliasName(), attributes.type());
      else if (scanner.accept('{-#')) scanner.list('#-}', () => this.metadata());
      else operations.push(this.operation());
    }
    for (const [operation, alias] of this.aliasedLocations) {
      operation.location = attributes.aliasedLocation(alias) || operation.location;
    }
    return operations;
  }

  private aliasName(): string {
    const name = this.scanner.suffix();
    this.scanner.expect('=');
    return name;
  }

  /** One entry of the nested dictionaries at the end of a file, which hold the blobs of `dense_resource`. */
  private metadata(): void {
    const { scanner } = this;
    const key = this.attributes.key();
    scanner.expect(':');
    if (scanner.accept('{')) this.limits.nested(() => scanner.list('}', () => this.metadata()));
    else if (scanner.sees('"0x')) this.attributes.blobs.set(key, scanner.hexString());
    else this.attributes.key();
  }

  private operation(): MlirOperation {
    const { scanner } = this;
    this.limits.countOperation();
    const groups = scanner.sees('%') ? scanner.separated(() => this.resultGroup()) : [];
    if (groups.length > 0) scanner.expect('=');
    const isGeneric = scanner.sees('"');
    const start = scanner.position;
    const location = `line ${scanner.lineAt(start)}`;
    const written = isGeneric ? decodeUtf8(scanner.string()) : scanner.word('an operation');
    const name = SHORT_NAMES.get(written) ?? written;
    if (!/^\w+\.[\w$.]+$/.test(name)) {
      throw scanner.error(`expected an operation, but found ${JSON.stringify(name.slice(0, 40))}`, start);
    }
    const entries: Attributes = new Map();
    const body = isGeneric ? this.generic(entries) : this.custom(name, entries, location);
    const { operands = [], resultTypes = [], blocks = [] } = body;

    const results = resultTypes.map((type) => ({ type }));
    let named = 0;
    for (const [group, count] of groups) this.define(group, results.slice(named, (named += count)));
    if (groups.length > 0 && named !== results.length) {
      throw scanner.error(`${name} has ${results.length} results, but ${named} are named`, start);
    }
    const operation = { name, operands, results, blocks, location, attribute: (key: string) => entries.get(key) };
    this.trailingLocation(operation);
    return operation;
  }

  private resultGroup(): [string, number] {
    return [this.valueName(), this.scanner.accept(':') ? this.scanner.digits('a count of results') : 1];
  }

  private trailingLocation(owner: { location: string }): void {
    const { scanner } = this;
    if (!scanner.acceptWord('loc')) return;
    scanner.expect('(');
    if (scanner.accept('#')) this.aliasedLocations.push([owner, scanner.suffix()]);
    else owner.location = this.attributes.location() || owner.location;
    scanner.expect(')');
  }

  private generic(entries: Attributes): Body {
    const { scanner } = this;
    scanner.expect('(');
    const operands = scanner.list(')', () => this.operand());
    if (scanner.sees('[')) scanner.skipBrackets();
    this.properties(entries);
    const blocks = scanner.accept('(') ? scanner.list(')', () => this.region()).flat() : [];
    if (scanner.sees('{')) this.attributes.dictionary(entries);
    return { operands, blocks, resultTypes: this.signature(operands) };
  }

  private properties(entries: Attributes): void {
    if (!this.scanner.accept('<')) return;
    this.attributes.dictionary(entries);
    this.scanner.expect('>');
  }

  private custom(name: string, entries: Attributes, location: string): Body {
    if (name === 'builtin.module') return this.module(entries);
    if (name === 'func.func') return this.function(entries);
    if (name === 'func.return') return this.return();
    // Only its own dialect knows where any other operation ends.
    if (!isConstantOperation(name)) tosaOperator(operatorName(name), location);
    return this.tosa(entries);
  }

  private module(entries: Attributes): Body {
    if (this.scanner.accept('@')) this.attributes.key();
    if (this.scanner.acceptWord('attributes')) this.attributes.dictionary(entries);
    return { blocks: this.region() };
  }

  private function(entries: Attributes): Body {
    const { scanner, attributes } = this;
    const setText = (key: string, text: string): unknown =>
      entries.set(key, { kind: 'string', bytes: encodeUtf8(text) });
    if (!scanner.sees('@')) setText('sym_visibility', scanner.word("a function's name"));
    scanner.expect('@');
    setText('sym_name', attributes.key());
    const scope: Scope = new Map();
    scanner.expect('(');
    const parameters = scanner.list(')', () => this.parameter(scope));
    if (scanner.accept('->')) {
      if (scanner.accept('(')) scanner.list(')', () => this.parameter(scope));
      else attributes.type();
    }
    if (scanner.acceptWord('attributes')) attributes.dictionary(entries);
    return { blocks: this.seesBrace() ? this.region(scope, parameters) : [] };
  }

  private seesBrace(): boolean {
    return this.scanner.sees('{') && !this.scanner.sees('{-#');
  }

  /** An argument or result of a function, or an argument of a block. */
  private parameter(scope: Scope): MlirValue {
    const { scanner } = this;
    const name = scanner.sees('%') ? this.valueName() : undefined;
    if (name) scanner.expect(':');
    const value = { type: this.attributes.type() };
    if (name) this.define(name, [value], scope);
    if (scanner.sees('{')) this.attributes.dictionary();
    if (scanner.acceptWord('loc')) scanner.skipBrackets();
    return value;
  }

  private return(): Body {
    const { scanner } = this;
    if (scanner.sees('{')) this.attributes.dictionary();
    if (!scanner.sees('%')) return {};
    const operands = scanner.separated(() => this.operand());
    scanner.expect(':');
    this.checkTypes(
      operands,
      scanner.separated(() => this.attributes.type()),
    );
    return { operands };
  }

  private tosa(entries: Attributes): Body {
    const { scanner, attributes } = this;
    const operands = scanner.sees('%') ? scanner.separated(() => this.operand()) : [];
    while (!scanner.sees(':')) {
      if (scanner.sees('{')) attributes.dictionary(entries);
      else if (scanner.sees('<')) this.properties(entries);
      else {
        const key = scanner.word("an attribute or ':'");
        const isCase = scanner.accept('<');
        if (!isCase) scanner.expect('(');
        attributes.define(entries, key, attributes.attribute());
        scanner.expect(isCase ? '>' : ')');
      }
    }
    return { operands, resultTypes: this.signature(operands) };
  }

  private signature(operands: readonly MlirValue[]): readonly MlirType[] {
    this.scanner.expect(':');
    const { inputs, results } = this.attributes.functionType();
    this.checkTypes(operands, inputs);
    return results;
  }

  private checkTypes(operands: readonly MlirValue[], types: readonly MlirType[]): void {
    const { scanner } = this;
    if (types.length !== operands.length) throw scanner.error(`${operands.length} operands have ${types.length} types`);
    operands.forEach(({ type }, index) => {
      const [defined, stated] = [typeName(type), typeName(types[index])];
      if (defined !== stated) throw scanner.error(`operand ${index} is ${defined}, but is used as ${stated}`);
    });
  }

  private region(scope: Scope = new Map(), parameters: readonly MlirValue[] = []): MlirBlock[] {
    const { scanner } = this;
    scanner.expect('{');
    this.scopes.push(scope);
    const blocks: { arguments: readonly MlirValue[]; operations: MlirOperation[] }[] = [];
    while (!scanner.accept('}')) {
      if (scanner.accept('^')) {
        this.limits.countOperation();
        scanner.suffix();
        const values = scanner.accept('(') ? scanner.list(')', () => this.parameter(scope)) : [];
        scanner.expect(':');
        blocks.push({ arguments: blocks.length === 0 ? [...parameters, ...values] : values, operations: [] });
      } else {
        if (blocks.length === 0) blocks.push({ arguments: parameters, operations: [] });
        blocks[blocks.length - 1].operations.push(this.limits.nested(() => this.operation()));
      }
    }
    this.scopes.pop();
    return blocks;
  }

  private valueName(): string {
    this.scanner.expect('%');
    return `%${this.scanner.suffix()}`;
  }

  private define(name: string, values: readonly MlirValue[], scope: Scope = this.scopes.at(-1)!): void {
    if (scope.has(name)) throw this.scanner.error(`${name} is defined twice`);
    scope.set(name, values);
  }

  private operand(): MlirValue {
    const { scanner } = this;
    const name = this.valueName();
    const start = scanner.position - name.length;
    const index = scanner.accept('#') ? scanner.digits("a result's number") : 0;
    const group = this.scopes.findLast((scope) => scope.has(name))?.get(name);
    if (group?.[index]) return group[index];
    throw scanner.error(`${name}${group ? `#${index}` : ''} is used, but nothing before it defines it`, start);
  }
}
