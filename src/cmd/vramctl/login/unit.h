/* What the user unit vramfs@.service runs. These are no commands for people, so --help omits them.
 */
#pragma once

/*
 * Call it early in main(). It returns unless the arguments are one of these:
 *
 *   --unit-start INSTANCE   becomes the daemon that the record describes; see record.h
 *   --unit-stop             gives the programs that use the volume of $MAINPID time to end
 */
void login_unit_main(int argc, char **argv);
