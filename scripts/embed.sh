#!/bin/sh
# Prints C source that holds each named file as the string cl_source_NAME.
set -eu
for file; do
    name=${file##*/}
    echo "const char cl_source_${name%.*}[] = {"
    od -An -v -td1 "$file" | sed 's/[0-9][0-9]*/&,/g'
    echo "0};"
done
