const [TAKEN, LENT, BORROWED] = [0, 1, 2];

/** Says whether the kernel counter may draw, so that its line never lands among what the main thread prints. */
export class LineLock {
  private readonly state: Int32Array;

  constructor(readonly memory: SharedArrayBuffer = new SharedArrayBuffer(4)) {
    this.state = new Int32Array(memory);
  }

  /** The main thread keeps the line, once the counter has finished any drawing that it has begun. */
  take(): void {
    while (Atomics.compareExchange(this.state, 0, LENT, TAKEN) === BORROWED) Atomics.wait(this.state, 0, BORROWED);
  }

  lend(): void {
    Atomics.store(this.state, 0, LENT);
  }

  /** Calls `draw` only if the line is lent. */
  borrow(draw: () => void): void {
    if (Atomics.compareExchange(this.state, 0, LENT, BORROWED) !== LENT) return;
    try {
      draw();
    } finally {
      this.lend();
      Atomics.notify(this.state, 0);
    }
  }
}
