export type Section = readonly [title: string, lines: readonly string[]];
