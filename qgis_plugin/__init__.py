"""geogen in QGIS Processing. It imports only QGIS and the standard library, and runs the `geogen` command."""


def classFactory(iface: object) -> object:
    from .plugin import GeogenPlugin

    return GeogenPlugin(iface)
