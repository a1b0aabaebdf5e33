#!/bin/bash
# Runs the packed cells of the matrix, and prints those whose results differ from the serial program's.
set -u
cd "$(dirname "$0")" || exit 2
export ACC_DEVICE_TYPE=${ACC_DEVICE_TYPE:-nvidia} LD_LIBRARY_PATH=$PWD/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}

# shellcheck disable=SC2016
printf '%s\n' programs/*.expected | xargs -P 4 -n 1 sh -c '"${0%.expected}" >"${0%.expected}.printed" 2>&1'
cells=$(cat programs/*.expected | wc -l)
right=$(cat programs/*.printed | grep -cxFf <(cat programs/*.expected))
cat programs/*.printed | grep -vxFf <(cat programs/*.expected)
echo "$right of $cells cells are right on $ACC_DEVICE_TYPE"
((right == cells))
