# After common.sh: what only a recent clang can make.
hip first --offload-arch=gfx11-generic --offload-arch=gfx9-generic:xnack+ -mcode-object-version=6 -c -o generic.o
for version in 2 3; do
    export COMPRESSED_BUNDLE_FORMAT_VERSION=$version
    hip "version$version" $both --offload-compress -c -o "compressed-$version.o"
done
link -shared compressed-2.o first.o compressed-3.o -o libcompressed.so
hip first $both --offload-compress -fgpu-rdc --no-offload-new-driver -c -o compressed-rdc.o
hip first $both --offload-new-driver -c -o new-driver.o
for driver in old new; do
    [ $driver = new ] && choice=--offload-new-driver || choice=--no-offload-new-driver
    link $choice --hip-link -fgpu-rdc -nogpulib $both -shared "rdc-$driver-driver.o" -o "librdc-$driver-driver.so"
done
