"""Reading binaries into facts. Nothing here judges, and nothing here is executed."""
