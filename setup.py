from pathlib import Path

import mlx.core as mx
from mlx import extension
from setuptools import Extension, setup


class Build(extension.CMakeBuild):
    """Records the MLX version beside the extension, for the check at import."""

    def build_extension(self, ext: Extension) -> None:
        super().build_extension(ext)
        built = Path(self.get_ext_fullpath(ext.name))
        built.with_name("_mlx_version.txt").write_text(mx.__version__)


setup(
    ext_modules=[extension.CMakeExtension("mlx_scatter64._ext")],
    cmdclass={"build_ext": Build},
    install_requires=[
        f"mlx=={mx.__version__}; platform_system == 'Darwin'",
        f"mlx[cpu]=={mx.__version__}; platform_system == 'Linux'",
    ],
)
