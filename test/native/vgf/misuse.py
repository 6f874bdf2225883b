"""Wrong uses of `vgfpy`, and the lifetimes of the buffers that it reads."""

import gc
import io
import unittest

import vgfpy as vgf


def encoder_with_constant(data=b"abcdef"):
    encoder = vgf.CreateEncoder(341)
    encoder.AddConstant(encoder.AddConstantResource(14, [len(data)], []), data)
    encoder.Finish()
    return encoder


def constant_section(data):
    stream = io.BytesIO()
    encoder_with_constant(data).WriteTo(stream)
    file = stream.getvalue()
    return bytearray(file[vgf.CreateHeaderDecoder(file, vgf.HeaderSize(), len(file)).GetConstantsOffset() :])


class Encoding(unittest.TestCase):
    def test_arguments_are_never_cut_or_wrapped(self):
        encoder = vgf.CreateEncoder(341)
        resource = encoder.AddInputResource(7, 14, [1], [])
        self.assertRaises(OverflowError, encoder.AddBindingSlot, -1, resource)
        self.assertRaises(OverflowError, encoder.AddInputResource, 7, 14, [2**63], [])
        self.assertRaises(ValueError, encoder.AddModule, vgf.ModuleType.Graph, "a\0b", "main")
        self.assertRaises(TypeError, encoder.AddModule, vgf.ModuleType.Graph, "a", "main", b"\3\2#\7")
        self.assertRaises(TypeError, encoder.AddSegmentInfo, resource, "segment")

    def test_a_refused_call_spoils_the_file(self):
        encoder = vgf.CreateEncoder(341)
        self.assertRaisesRegex(ValueError, "resource 3 was not added", encoder.AddBindingSlot, 0, vgf.ResourceRef(3))
        encoder.Finish()
        self.assertRaisesRegex(ValueError, "earlier call", encoder.WriteTo, io.BytesIO())

    def test_the_error_of_a_stream_comes_through(self):
        self.assertRaises(TypeError, encoder_with_constant().WriteTo, io.StringIO())


class Decoding(unittest.TestCase):
    def test_damage_gives_none_and_a_reason(self):
        with self.assertLogs("vgfpy") as log:
            self.assertIsNone(vgf.CreateHeaderDecoder(bytes(128), 128, 128))
            self.assertIsNone(vgf.CreateModuleTableDecoder(bytes(8), 9))
        self.assertIn("not a VGF file", log.output[0])

    def test_views_share_their_buffer_and_keep_it_alive(self):
        section = constant_section(memoryview(b"a.b.c.")[::2])
        decoder = vgf.CreateConstantDecoder(section, len(section))
        self.assertRaisesRegex(IndexError, "no constant 1", decoder.getConstant, 1)
        view = decoder.getConstant(0)
        section[section.index(b"abc")] = ord("A")
        self.assertRaises(BufferError, section.clear)
        del decoder, section
        gc.collect()
        self.assertEqual(bytes(view), b"Abc")


unittest.main()
