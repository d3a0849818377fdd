#!/bin/sh
# Usage: build.sh VENDOR_DIR [COMPILER_FLAG...]. Lays the operator out as an installed custom operator package.
set -eu
here=$(dirname "$0")
api=${1:?name the folder to build into}/op_api
toolkit=${ASCEND_HOME_PATH:?source the set_env.sh of the SDK first}
shift
mkdir -p "$api/include" "$api/lib"
cp "$here/aclnn_clipped_scale.h" "$api/include/"
"${CXX:-c++}" -std=c++17 -shared -fPIC "$@" "$here/aclnn_clipped_scale.cpp" -o "$api/lib/libcust_opapi.so" \
    -I"$toolkit/include" -L"$toolkit/lib64" -lnnopbase -lascendcl
