/** Reads the facts that bindings need from vk.xml: enumerations, structures and commands, with aliases resolved. */
import { DOMParser, type Element } from '@xmldom/xmldom';

/** A structure member or a command parameter. */
export interface Declaration {
  readonly name: string;
  readonly type: string;
  readonly pointers: number;
  readonly isConst: boolean;
  readonly isOptional: boolean;
  /** The total length of an inline array. */
  readonly fixedLength?: number;
  /** What holds the length of the pointed-to array. */
  readonly count?: string;
}

export interface Structure {
  readonly isUnion: boolean;
  readonly sType?: number;
  readonly extends: readonly string[];
  readonly members: readonly Declaration[];
}

export interface Command {
  readonly returns: string;
  readonly parameters: readonly Declaration[];
}

function children(parent: Element, tag: string): Element[] {
  return [...parent.childNodes].filter((node): node is Element => node.nodeName === tag && forVulkan(node as Element));
}

function forVulkan(element: Element): boolean {
  return element.getAttribute('api')?.split(',').includes('vulkan') ?? true;
}

function childText(parent: Element, tag: string): string {
  return children(parent, tag)[0]?.textContent ?? '';
}

function nameOf(element: Element): string {
  return element.getAttribute('name') ?? (childText(element, 'name') || nameOf(children(element, 'proto')[0]));
}

export class Registry {
  /** Enumerants by enumeration, then by name. */
  readonly enumerations = new Map<string, Map<string, bigint>>();
  readonly formats: readonly Element[];
  private readonly types = new Map<string, Element>();
  private readonly commands = new Map<string, Element>();
  private readonly providers: readonly Element[];

  constructor(xml: string) {
    const root = new DOMParser().parseFromString(xml, 'text/xml').documentElement as Element;
    const section = (outer: string, inner: string): Element[] => children(children(root, outer)[0], inner);
    for (const type of section('types', 'type')) this.types.set(nameOf(type), type);
    for (const command of section('commands', 'command')) this.commands.set(nameOf(command), command);
    this.formats = section('formats', 'format');
    this.providers = [...children(root, 'feature'), ...section('extensions', 'extension')];
    for (const group of children(root, 'enums')) {
      this.enumerations.set(nameOf(group), new Map());
      for (const enumerant of children(group, 'enum')) this.addEnumerant(nameOf(group), enumerant);
    }
  }

  get headerVersion(): number {
    return Number(/\d+$/.exec(this.types.get('VK_HEADER_VERSION')?.textContent ?? '')?.[0]);
  }

  /** Adds the enumerants of the chosen versions and extensions, and returns the types and commands they require. */
  select(isChosen: (name: string) => boolean): { types: Set<string>; commands: Set<string> } {
    const types = new Set<string>();
    const commands = new Set<string>();
    for (const provider of this.providers.filter((candidate) => isChosen(nameOf(candidate)))) {
      for (const block of children(provider, 'require')) {
        for (const enumerant of children(block, 'enum')) {
          const group = enumerant.getAttribute('extends');
          if (group !== null) this.addEnumerant(this.resolve(group), enumerant, provider.getAttribute('number'));
        }
        const needs = block.getAttribute('depends')?.match(/VK_\w+/g);
        if (needs && !needs.some(isChosen)) continue;
        for (const type of children(block, 'type')) types.add(this.resolve(nameOf(type)));
        for (const command of children(block, 'command')) commands.add(nameOf(command));
      }
    }
    return { types, commands };
  }

  resolve(type: string): string {
    const alias = this.types.get(type)?.getAttribute('alias');
    return alias ? this.resolve(alias) : type;
  }

  category(type: string): string | undefined {
    return this.types.get(type)?.getAttribute('category') ?? undefined;
  }

  /** The type that a `typedef` names. */
  underlying(type: string): string {
    return childText(this.types.get(type) as Element, 'type');
  }

  isWide(enumeration: string): boolean {
    return /FlagBits2/.test(enumeration);
  }

  structure(name: string): Structure {
    const element = this.types.get(name) as Element;
    const members = children(element, 'member');
    const sType = members[0].getAttribute('values');
    return {
      isUnion: element.getAttribute('category') === 'union',
      sType: sType === null ? undefined : Number(this.enumerations.get('VkStructureType')?.get(sType)),
      extends: element.getAttribute('structextends')?.split(',') ?? [],
      members: members.map((member) => this.declaration(member)),
    };
  }

  command(name: string): Command {
    const element = this.commands.get(name) as Element;
    const alias = element.getAttribute('alias');
    if (alias !== null) return this.command(alias);
    return {
      returns: childText(children(element, 'proto')[0], 'type'),
      parameters: children(element, 'param').map((parameter) => this.declaration(parameter)),
    };
  }

  private declaration(element: Element): Declaration {
    const text = [...element.childNodes].map((node) => (node.nodeName === 'comment' ? '' : node.textContent)).join('');
    const constants = this.enumerations.get('API Constants');
    const extents = [...text.matchAll(/\[(\w+)\]/g)].map(([, extent]) => Number(constants?.get(extent) ?? extent));
    const count = element.getAttribute('altlen') ?? element.getAttribute('len')?.split(',')[0];
    return {
      name: childText(element, 'name'),
      type: this.resolve(childText(element, 'type')),
      pointers: text.split('*').length - 1,
      isConst: text.trimStart().startsWith('const'),
      isOptional: element.getAttribute('optional') === 'true',
      fixedLength: extents.length > 0 ? extents.reduce((total, extent) => total * extent) : undefined,
      count: count === 'null-terminated' || extents.length > 0 ? undefined : count,
    };
  }

  private addEnumerant(group: string, element: Element, extensionNumber: string | null = null): void {
    const attribute = (name: string): string | null => element.getAttribute(name);
    const [value, bit, offset] = [attribute('value'), attribute('bitpos'), attribute('offset')];
    const add = (number: bigint): void => void this.enumerations.get(group)?.set(nameOf(element), number);
    if (bit !== null) add(1n << BigInt(bit));
    else if (value !== null && /^-?(0x[\dA-F]+|\d+)$/i.test(value)) add(BigInt(value));
    else if (offset !== null) {
      const block = Number(attribute('extnumber') ?? extensionNumber) - 1;
      add(BigInt((attribute('dir') === '-' ? -1 : 1) * (1_000_000_000 + block * 1000 + Number(offset))));
    }
  }
}
