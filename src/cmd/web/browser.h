/*
 * Opens the page in the user's browser. Every user can read a browser's command line, so it is
 * given a private file that redirects to the address.
 */
#pragma once

/* A failure is only reported, on standard error. */
void browser_open(const char *address);

/* Removes that file, if there is one. Any thread may call this. */
void browser_remove_redirect(void);
