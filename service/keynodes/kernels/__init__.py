"""The compiled float32 loops. They allocate nothing and release the GIL.

Hidden nodes are held in blocks of `LANES`, so a weight array is `[blocks, rows, LANES]` and one
row of one block is one vector value. `network/blocks.py` says what the rows are.
"""
