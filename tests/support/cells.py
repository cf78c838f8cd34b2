from orchestrator.core.cell import Cell, Source


def make_cell(**fields):
    defaults = {
        "id": "demo",
        "project": "demo",
        "source": Source(kind="path", location="/nonexistent"),
        "rocm": "5.7",
        "distro": "debian-trixie",
        "targets": ("gfx1100",),
    }
    return Cell(**defaults | fields)
