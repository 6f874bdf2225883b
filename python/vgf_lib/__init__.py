"""The VGF library's headers, static library and programs, under ``binaries`` as Arm's are. ``vgfpy`` has the bindings."""
