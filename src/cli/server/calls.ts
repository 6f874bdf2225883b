/** What a client may call: functions and the methods of objects that stay in the server, each with checked arguments. */
import * as z from 'zod';
import { ScoriaError } from '../../base/errors.js';

/** Takes the request's arguments. The result is JSON, which may hold byte strings, or a `Remote`. */
export type ServerCall = (args: unknown) => unknown;
export type Calls = Readonly<Record<string, ServerCall>>;

/** An object that the client knows by a number. */
export class Remote {
  constructor(
    readonly methods: Calls,
    readonly dispose: () => void = () => {},
  ) {}
}

/** An argument of the wrong type, which Python raises as its `TypeError`. */
export class ArgumentError extends ScoriaError {
  override readonly name: string = 'ArgumentError';
}

export const byteString = z.instanceof(Uint8Array, { error: 'expected bytes' }) as z.ZodType<Uint8Array>;

export function call<Shape extends z.ZodRawShape>(
  shape: Shape,
  body: (args: z.output<z.ZodObject<Shape>>) => unknown,
): ServerCall {
  return (args) => {
    const { data, error } = z.object(shape).safeParse(args, { jitless: true });
    if (!error) return body(data);
    const [{ path, message }] = error.issues;
    throw new ArgumentError(`${z.core.toDotPath(path)}: ${message.replace(/^Invalid input: /, '')}`);
  };
}
