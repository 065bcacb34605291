"""The instruction set: its table, its encoding, images, the assembler and the disassembler.

The build imports `table` before anything is installed, so this file imports nothing.
"""
