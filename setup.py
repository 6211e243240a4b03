from build_backend.extension import BuildForMlx
from build_backend.targets import dependency
from setuptools import Extension, setup

setup(
    ext_modules=[Extension("mlx_scatter64._ext", sources=[])],
    cmdclass={"build_ext": BuildForMlx},
    install_requires=[dependency()],
)
