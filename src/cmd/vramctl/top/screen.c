#include "cmd/vramctl/top/screen.h"

#include <curses.h>
#include <errno.h>
#include <langinfo.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <term.h>
#include <unistd.h>
#include <wchar.h>

#include "base/clock.h"

#undef columns /* term.h has a macro for every capability */

#define REDRAW_KEY ('L' & 0x1f)

static const int ending_signals[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT};

static SCREEN *terminal;
static bool coloured, has_keys;
static attr_t looks[STYLE_END];
static volatile sig_atomic_t ending_signal;

bool screen_possible(void)
{
    int problem;
    if (!isatty(STDOUT_FILENO) || setupterm(NULL, STDOUT_FILENO, &problem) != OK)
        return false;
    bool possible = tigetstr("cup") != NULL;
    del_curterm(cur_term);
    return possible;
}

static void on_ending_signal(int number)
{
    ending_signal = number;
}

static void choose_looks(void)
{
    static const short colours[STYLE_END] = {
        [STYLE_ALARM] = COLOR_RED,    [STYLE_BAR] = COLOR_CYAN,         [STYLE_RAW] = COLOR_BLUE,
        [STYLE_SMALL] = COLOR_YELLOW, [STYLE_COMPRESSED] = COLOR_GREEN,
    };
    const char *no_color = getenv("NO_COLOR");
    coloured = !(no_color && *no_color) && has_colors() && start_color() == OK;
    short background = coloured && use_default_colors() == OK ? -1 : COLOR_BLACK;
    looks[STYLE_HEADING] = looks[STYLE_ALARM] = A_BOLD;
    looks[STYLE_FAINT] = A_DIM;
    for (short style = STYLE_PLAIN; coloured && style < STYLE_END; style++)
        if (colours[style] && init_pair(style, colours[style], background) == OK)
            looks[style] |= (attr_t)COLOR_PAIR(style);
}

int screen_open(struct error *error)
{
    for (size_t i = 0; i < ARRAY_LEN(ending_signals); i++)
        if (signal(ending_signals[i], on_ending_signal) == SIG_IGN)
            signal(ending_signals[i], SIG_IGN);
    unsetenv("COLUMNS"); /* ncurses would keep to these after a resize */
    unsetenv("LINES");
    terminal = newterm(NULL, stdout, stdin);
    if (!terminal)
        return error_set(error, -EIO, "cannot use the terminal; add '| cat' to print one frame");
    has_keys = isatty(STDIN_FILENO);
    cbreak();
    noecho();
    nodelay(stdscr, TRUE);
    typeahead(-1);
    curs_set(0);
    choose_looks();
    return 0;
}

void screen_close(void)
{
    endwin();
    delscreen(terminal);
    if (ending_signal) {
        signal(ending_signal, SIG_DFL);
        raise(ending_signal);
    }
}

struct frame_shape screen_shape(void)
{
    refresh(); /* takes in a new size */
    return (struct frame_shape){.columns = (size_t)COLS,
                                .rows = (size_t)LINES,
                                .blocks = coloured && !strcmp(nl_langinfo(CODESET), "UTF-8")};
}

static void show_line(int row, const char *text, size_t left)
{
    int column = 0;
    attrset(A_NORMAL);
    for (size_t length; left; text += length, left -= length) {
        wchar_t code;
        length = mbrtowc(&code, text, left, &(mbstate_t){0});
        if (!length || length > left)
            return;
        if (code < STYLE_END) {
            attrset((int)looks[code]);
            continue;
        }
        if (column + wcwidth(code) > COLS)
            return;
        mvaddnstr(row, column, text, (int)length);
        column += wcwidth(code);
    }
}

void screen_show(const struct buf *frame)
{
    const char *line = buf_string(frame), *end;
    erase();
    for (int row = 0; row < LINES && (end = strchr(line, '\n')); row++, line = end + 1)
        show_line(row, line, (size_t)(end - line));
    refresh();
}

bool screen_wait(uint64_t duration)
{
    struct pollfd keys = {.fd = has_keys ? STDIN_FILENO : -1, .events = POLLIN};
    if (!ending_signal)
        poll(&keys, 1, (int)div_up(duration, MILLISECOND));
    if (ending_signal || keys.revents & (POLLHUP | POLLERR | POLLNVAL))
        return false;
    for (int key; has_keys && (key = getch()) != ERR;) {
        if (key == 'q' || key == 'Q')
            return false;
        if (key == REDRAW_KEY)
            clearok(curscr, TRUE);
    }
    return true;
}
