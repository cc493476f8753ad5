import graphlib

import grimp


def test_no_module_imports_one_that_imports_it():
    """`make lint` compares the modules of a package with each other, but not with the package's `__init__.py`."""
    graph = grimp.build_graph("tracewh", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    graphlib.TopologicalSorter(imports).prepare()  # its error names the circle
