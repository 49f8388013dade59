/* unpack-image OBJECTS IMAGE FOLDER: checks and unpacks an image as an installer does, from a local folder.
 */
#include "image/image.h"
#include "lib/file.h"

int main(int argc, char **argv)
{
	struct err err = { "usage: unpack-image OBJECTS IMAGE FOLDER" };
	AUTO(closep) int root = argc == 4 ? open(argv[3], O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
	AUTO(image_freep) struct image *image = NULL;
	const struct image_source source = { image_folder_read, argv[1] };
	if (root >= 0 && image_open(&source, argv[2], &image, &err) >= 0 &&
	    image_unpack_and_sync(image, &source, root, &err) >= 0)
		return 0;
	fprintf(stderr, "unpack-image: %s\n", err.text);
	return 1;
}
