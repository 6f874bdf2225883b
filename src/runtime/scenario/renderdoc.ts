/** RenderDoc's in-application API, which exists only where RenderDoc has put its library into the process. */
import koffi from 'koffi';

export interface FrameCapture {
  begin(): void;
  end(): void;
}

const API_1_0_0 = 10000;
/** Positions in the API's table of functions. */
const START_FRAME_CAPTURE = 19;
const END_FRAME_CAPTURE = 21;
const RTLD_NOW_NOLOAD = 0x6;

function findGetApi(): bigint {
  if (process.platform === 'win32') {
    const kernel = koffi.load('kernel32.dll');
    const module = BigInt(kernel.func('uint64_t GetModuleHandleA(str)')('renderdoc.dll') as number);
    return (
      module && BigInt(kernel.func('uint64_t GetProcAddress(uint64_t, str)')(module, 'RENDERDOC_GetAPI') as number)
    );
  }
  if (process.platform === 'darwin') return 0n;
  const self = koffi.load(null);
  const module = BigInt(self.func('uint64_t dlopen(str, int)')('librenderdoc.so', RTLD_NOW_NOLOAD) as number);
  return module && BigInt(self.func('uint64_t dlsym(uint64_t, str)')(module, 'RENDERDOC_GetAPI') as number);
}

export function connectRenderDoc(): FrameCapture | undefined {
  const getApi = findGetApi();
  const table = new BigUint64Array(1);
  if (getApi === 0n || koffi.call(getApi, koffi.proto('int', ['int', 'void *']), API_1_0_0, table) !== 1)
    return undefined;
  const type = koffi.proto('uint32_t', ['void *', 'void *']);
  const call = (position: number): void =>
    void koffi.call(BigInt(koffi.decode(table[0], 8 * position, 'uint64_t') as number), type, null, null);
  return { begin: () => call(START_FRAME_CAPTURE), end: () => call(END_FRAME_CAPTURE) };
}
