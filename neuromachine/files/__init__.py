"""Users' files: text, tables of numbers, arrays and recorded traffic."""
