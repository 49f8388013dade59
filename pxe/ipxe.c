#include "pxe/pxe.h"

void pxe_script(const struct pxe_site *site, enum pxe_target target, struct buf *out)
{
	buf_add_str(out, "#!ipxe\n");
	if (target == PXE_DISK) {
		/* The firmware goes on to its next boot device. UEFI does so only after a failure. */
		buf_add_str(out,
			    "echo Drover: booting from the disk\niseq ${platform} efi || exit\nexit 1\n");
		return;
	}
	/* "initrd=" is for UEFI. "panic=" turns a kernel that cannot start the agent into another try. */
	buf_printf(out,
		   "echo Drover: booting the agent\n"
		   ":again\n"
		   "imgfree\n"
		   "kernel " PXE_KERNEL_PATH " initrd=%s panic=30 drover.head=%s:%u drover.pin=%s "
		   "drover.address=${ip} drover.netmask=${netmask} BOOTIF=${mac} %s || goto wait\n"
		   "initrd " PXE_INITRAMFS_PATH " || goto wait\n"
		   "boot ||\n"
		   ":wait\n"
		   "sleep 5\n"
		   "goto again\n",
		   &PXE_INITRAMFS_PATH[1], format_address(site->address).s, site->agent_port, site->pin,
		   site->kernel_arguments);
}
