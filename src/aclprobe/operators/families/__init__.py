"""The bundled definitions, one file per family. A file is loaded when an API that it names is asked for."""
