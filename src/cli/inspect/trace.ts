/** An inspection in the Trace Event format, which Perfetto opens: one typical run, its kernels laid end to end. */
import { type Inspection, type KernelEntry, liveBytes, locationOf } from './inspection.js';

export function writeTrace({ model, device, graphs }: Inspection): string {
  const events: object[] = [{ ph: 'M', name: 'process_name', args: { name: `${model} on ${device}` } }];
  let ts = 0;
  graphs.forEach((graph, index) => {
    const { execution } = graph;
    if (!execution) return;
    const tid = index + 1;
    events.push({ ph: 'M', name: 'thread_name', tid, args: { name: graph.name } });
    const live = liveBytes(execution);
    execution.kernels.forEach((kernel, step) => {
      const { operators, schedule, operations, bytes, floor, ms } = kernel as Required<KernelEntry>;
      // Whole nanoseconds, so that no slice overlaps the next once Perfetto has rounded them.
      const dur = Math.round(ms * 1e6);
      const args = {
        step,
        location: locationOf(graph, kernel),
        floorMs: floor.ms,
        bound: floor.bound,
        operations,
        bytes,
        schedule,
      };
      events.push({ ph: 'X', name: operators.join(' '), cat: 'kernel', tid, ts: ts / 1000, dur: dur / 1000, args });
      events.push({ ph: 'C', name: 'arena', ts: ts / 1000, args: { bytes: live[step] } });
      ts += dur;
    });
  });
  return JSON.stringify({ displayTimeUnit: 'ns', traceEvents: events.map((event) => ({ pid: 1, tid: 0, ...event })) });
}
