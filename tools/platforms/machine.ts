/** A place where a platform's programs can be run from this machine. */
export interface Machine {
  /** What stands in for the platform, for the report. */
  readonly name: string;
  /** What CMake needs to know to build for it. */
  readonly cmakeArguments: readonly string[];
  /** Runs one of its programs, which must succeed, and returns its output. Paths are given as this machine has them. */
  readonly run: (program: string, args: readonly string[]) => Promise<string>;
  /** The path of its Node. */
  readonly node: string;
  /** The program and arguments that start the `scoria` command of the archive that is unpacked in `prefix`. */
  readonly archiveCommand: (prefix: string) => readonly string[];
  /** Tries what is particular to the platform, on an unpacked archive and an npm install that both work. */
  readonly checkMore?: (trial: Trial) => Promise<void>;
}

export interface Trial {
  /** The folder of the unpacked archive. */
  readonly prefix: string;
  /** The script of the installed `scoria` command. */
  readonly command: string;
  /** Runs the sample in the archive's example program, and fails unless the result is the expected one. */
  readonly runExample: (machine: Pick<Machine, 'run'>) => Promise<void>;
  /** The same, in the installed command. */
  readonly runCommand: (machine: Pick<Machine, 'run' | 'node'>) => Promise<void>;
  readonly report: (passed: string) => void;
}
