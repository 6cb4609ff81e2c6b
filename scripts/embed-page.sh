#!/bin/sh
# Prints C source that holds the named files as `page_files`; see src/cmd/web/assets.c.
set -eu
echo 'const char *const page_files[] = {'
for file; do
    echo "\"${file##*/}\", (const char *)(const unsigned char[]){"
    od -An -v -tu1 "$file" | sed 's/[0-9][0-9]*/&,/g'
    echo '0},'
done
echo '0};'
