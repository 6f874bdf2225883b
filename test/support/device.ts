/** One device for a test file, under the validation layer. Any message fails the test that caused it. */
import { afterAll, afterEach, expect } from 'vitest';
import { Device } from '../../src/gpu/compute/index.js';
import { flushMessages } from '../../src/gpu/vulkan/messenger.js';

export function validatedDevice(options = {}) {
  const messages: string[] = [];
  const device = Device.open({ validation: true, log: ({ text }) => messages.push(text), ...options });
  const expectSilence = () => {
    flushMessages();
    expect(messages.splice(0)).toEqual([]);
  };
  afterEach(expectSilence);
  afterAll(() => {
    // The layer reports leaked objects now.
    device.dispose();
    expectSilence();
  });
  return device;
}

export function glsl(declarations: string, body: string, size = 'local_size_x = 1') {
  return {
    glsl: `#version 460\n${declarations}\nlayout(${size}) in;\nvoid main() { uint i = gl_GlobalInvocationID.x; ${body} }`,
  };
}

export const floats = (bytes: Uint8Array) => [...new Float32Array(bytes.slice().buffer)];
