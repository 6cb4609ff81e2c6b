#!/bin/sh
# Prints C source that holds each named file as the string cl_source_NAME. A line
# #include "OTHER" is replaced by the file cl/OTHER, which may include none itself.
set -eu
for file; do
    name=${file##*/}
    echo "const char cl_source_${name%.*}[] = {"
    awk -F '"' '
        !/^#include "/ { print; next }
        { while ((getline line <("cl/" $2)) > 0) print line }' "$file" |
        od -An -v -td1 | sed 's/[0-9][0-9]*/&,/g'
    echo "0};"
done
