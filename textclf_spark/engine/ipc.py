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


def decode(source: pa.Buffer | pa.NativeFile) -> pa.Table:
    """Read the next table of a buffer or an open file."""
    return pa.ipc.open_stream(source).read_all()
