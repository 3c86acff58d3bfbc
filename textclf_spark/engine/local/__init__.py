"""The embedded engine: worker processes on this machine, with no JVM."""
