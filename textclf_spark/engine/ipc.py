"""Arrow tables to and from bytes, in Arrow's IPC stream format."""

import pyarrow as pa


def write(sink: pa.NativeFile, table: pa.Table) -> None:
    """Append one table to an open file."""
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)


def encode(*tables: pa.Table) -> pa.Buffer:
    """Return the tables end to end. The buffer is measured first, since growing it copies it."""
    measure = pa.MockOutputStream()
    for table in tables:
        write(measure, table)
    sink = pa.FixedSizeBufferWriter(content := pa.allocate_buffer(measure.size()))
    for table in tables:
        write(sink, table)
    return content


def compress(table: pa.Table) -> pa.Table:
    """Return a table of one cell, which holds `table` compressed by Zstandard."""
    sink = pa.BufferOutputStream()
    options = pa.ipc.IpcWriteOptions(compression=pa.Codec("zstd", 1), use_threads=False)
    with pa.ipc.new_stream(sink, table.schema, options=options) as writer:
        writer.write_table(table)
    return pa.table({"compressed": pa.array([sink.getvalue().to_pybytes()], pa.large_binary())})


def decompress(table: pa.Table) -> pa.Table:
    """Undo `compress`. Any other table is returned as it is."""
    return decode(table[0][0].as_buffer()) if table.column_names == ["compressed"] else table


def decode(source: pa.Buffer | pa.NativeFile) -> pa.Table:
    """Read the next table of a buffer or an open file."""
    return pa.ipc.open_stream(source).read_all()
