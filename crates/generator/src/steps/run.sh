#!/bin/bash
# run.sh DEVICE FIRST END CHUNK JOBS: runs the variants from FIRST up to END of the time loops in this folder, CHUNK in each
# process, and prints the results that differ from the serial ones. It needs no compiler.
set -u
cd "$(dirname "$0")" || exit 2
export ACC_DEVICE_TYPE=$1 GW_CHAIN_CELLS=1
first=$2 end=$3 chunk=$4 printed=$(mktemp -d)
trap 'rm -r "$printed"' EXIT

for ((from = first; from < end; from += chunk)); do
    for expected in *.expected; do
        echo "VARIANTS=$from..$((from + chunk < end ? from + chunk : end)) ACC_NUM_CORES=$((from / chunk % 4 + 1))" \
            "./${expected%.expected} >$printed/$from.$expected"
    done
done | xargs -d '\n' -P "$5" -n 1 sh -c

runs=$(awk "$first <= \$2 && \$2 < $end" ./*.expected | wc -l)
right=$(cat "$printed"/* | grep -cxFf <(cat ./*.expected))
(cd "$printed" && grep -HvxFf <(cat "$OLDPWD"/*.expected) ./*)
echo "$right of $runs runs are right on $ACC_DEVICE_TYPE"
((right == runs))
