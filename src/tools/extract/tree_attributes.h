/* Gives a node a member's attributes, as far as the caller may. For tree.c. */
#pragma once

#include "tools/extract/tree.h"

int tree_set_attributes(struct tree *tree, void *node, const struct member *member);
