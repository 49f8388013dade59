/* srun's own terminal, while task 0 has one on its node. */
#include <sys/ioctl.h>

#include "cli/slurm/run/srun.h"
#include "lib/text.h"

uint32_t terminal_size(void)
{
	struct winsize size = { 0 };
	ioctl(STDIN_FILENO, TIOCGWINSZ, &size);
	return (uint32_t)size.ws_row << 16 | size.ws_col;
}

json_t *terminal_describe(struct srun *srun)
{
	if (tcgetattr(STDIN_FILENO, &srun->modes) < 0)
		return NULL;
	char modes[2 * sizeof(srun->modes) + 1];
	text_hex(modes, &srun->modes, sizeof(srun->modes));
	return js_pack("{s:s, s:I}", "modes", modes, "size", (json_int_t)terminal_size());
}

void terminal_set_raw(const struct srun *srun, bool raw)
{
	struct termios modes = srun->modes;
	if (raw)
		cfmakeraw(&modes);
	tcsetattr(STDIN_FILENO, TCSADRAIN, &modes);
}
