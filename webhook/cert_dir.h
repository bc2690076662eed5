/* A certificate that somebody else keeps in a directory: tls.crt, tls.key and perhaps ca.crt. */
#ifndef SF_WEBHOOK_CERT_DIR_H
#define SF_WEBHOOK_CERT_DIR_H

#include "base/x509.h"

/* Reads the files without checking them. With no ca.crt, the end of the chain is what to trust. */
sf_status sf_cert_dir_read(const char *directory, struct sf_keypair *pair, struct sf_error *err);

#endif
