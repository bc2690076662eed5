#include "base/x509.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>
#include <string.h>

enum {
    MAX_BACKDATING_S = 3600,
};

struct sf_keypair sf_keypair_copy(const struct sf_keypair *pair)
{
    return (struct sf_keypair){sf_strdup(pair->chain), sf_strdup(pair->key),
                               sf_strdup(pair->trust)};
}

bool sf_keypair_equal(const struct sf_keypair *a, const struct sf_keypair *b)
{
    return sf_same(a->chain, b->chain) && sf_same(a->key, b->key) && sf_same(a->trust, b->trust);
}

void sf_keypair_free(struct sf_keypair *pair)
{
    free(pair->chain);
    free(pair->key);
    free(pair->trust);
    *pair = (struct sf_keypair){0};
}

/* For steps that can fail only for want of memory or randomness. */
static void must(bool done)
{
    if (done)
        return;
    SF_ERROR("OpenSSL cannot make a certificate", "error",
             ERR_reason_error_string(ERR_get_error()));
    abort();
}

/* Given as the passphrase, so that an encrypted key fails instead of asking the terminal. */
static char no_passphrase[] = "";

static BIO *reader(const char *pem)
{
    BIO *bio = BIO_new_mem_buf(pem, -1);
    must(bio);
    return bio;
}

/* libcurl shares this thread's queue of OpenSSL errors, so every read leaves it empty. */
static X509 *next_certificate(BIO *bio)
{
    X509 *certificate = PEM_read_bio_X509(bio, NULL, NULL, no_passphrase);
    ERR_clear_error();
    return certificate;
}

static X509 *read_certificate(const char *pem)
{
    BIO *bio = reader(pem);
    X509 *certificate = next_certificate(bio);
    BIO_free(bio);
    return certificate;
}

static STACK_OF(X509) * read_certificates(const char *pem)
{
    BIO *bio = reader(pem);
    STACK_OF(X509) *all = sk_X509_new_null();
    for (X509 *one = next_certificate(bio); one; one = next_certificate(bio))
        must(sk_X509_push(all, one) > 0);
    BIO_free(bio);
    return all;
}

static EVP_PKEY *read_key(const char *pem)
{
    BIO *bio = reader(pem);
    EVP_PKEY *key = PEM_read_bio_PrivateKey(bio, NULL, NULL, no_passphrase);
    ERR_clear_error();
    BIO_free(bio);
    return key;
}

static char *take_text(BIO *bio)
{
    char *bytes = NULL;
    long size = BIO_get_mem_data(bio, &bytes);
    char *text = sf_strndup(bytes, (size_t)size);
    BIO_free(bio);
    return text;
}

static char *certificate_text(X509 *certificate)
{
    BIO *bio = BIO_new(BIO_s_mem());
    must(bio && PEM_write_bio_X509(bio, certificate));
    return take_text(bio);
}

static char *key_text(EVP_PKEY *key)
{
    BIO *bio = BIO_new(BIO_s_mem());
    must(bio && PEM_write_bio_PrivateKey(bio, key, NULL, NULL, 0, NULL, NULL));
    return take_text(bio);
}

static X509 *draft(EVP_PKEY *key, const char *name, struct sf_validity validity)
{
    X509 *certificate = X509_new();
    must(key && certificate && X509_set_version(certificate, X509_VERSION_3) &&
         ASN1_INTEGER_set_uint64(X509_get_serialNumber(certificate), sf_random() | 1) &&
         ASN1_TIME_set(X509_getm_notBefore(certificate), validity.from_s) &&
         ASN1_TIME_set(X509_getm_notAfter(certificate), validity.until_s) &&
         X509_NAME_add_entry_by_txt(X509_get_subject_name(certificate), "CN", MBSTRING_ASC,
                                    (const unsigned char *)name, -1, -1, 0) &&
         X509_set_pubkey(certificate, key));
    return certificate;
}

static void extend(X509 *certificate, int nid, const char *value)
{
    X509_EXTENSION *extension = X509V3_EXT_conf_nid(NULL, NULL, nid, value);
    must(extension && X509_add_ext(certificate, extension, -1));
    X509_EXTENSION_free(extension);
}

/* Takes over `certificate` and `key`. */
static struct sf_keypair sign(X509 *certificate, EVP_PKEY *key, X509 *issuer, EVP_PKEY *issuer_key)
{
    must(X509_set_issuer_name(certificate, X509_get_subject_name(issuer)) &&
         X509_sign(certificate, issuer_key, EVP_sha256()) > 0);
    struct sf_keypair pair = {certificate_text(certificate), key_text(key),
                              certificate_text(issuer)};
    X509_free(certificate);
    EVP_PKEY_free(key);
    return pair;
}

struct sf_keypair sf_x509_new_authority(int64_t now_s, int64_t lifetime_s)
{
    /* Two authorities share a bundle during a renewal, and clients tell them apart by name. */
    char *name = sf_format("shardfleet CA %08x", (unsigned)sf_random());
    struct sf_validity validity = {now_s - sf_min(MAX_BACKDATING_S, lifetime_s / 10),
                                   now_s + lifetime_s};
    EVP_PKEY *key = EVP_EC_gen("P-256");
    X509 *certificate = draft(key, name, validity);
    free(name);
    extend(certificate, NID_basic_constraints, "critical,CA:TRUE,pathlen:0");
    extend(certificate, NID_key_usage, "critical,keyCertSign");
    return sign(certificate, key, certificate, key);
}

static bool is_ip_address(const char *host)
{
    ASN1_OCTET_STRING *address = a2i_IPADDRESS(host);
    bool parsed = address != NULL;
    ASN1_OCTET_STRING_free(address);
    return parsed;
}

struct sf_keypair sf_x509_issue(const struct sf_keypair *authority, const char *host)
{
    EVP_PKEY *key = EVP_EC_gen("P-256");
    X509 *certificate = draft(key, "shardfleet", sf_x509_validity(authority->chain));
    char *name = sf_format("%s:%s", is_ip_address(host) ? "IP" : "DNS", host);
    extend(certificate, NID_subject_alt_name, name);
    free(name);
    extend(certificate, NID_key_usage, "critical,digitalSignature");
    extend(certificate, NID_ext_key_usage, "serverAuth");

    X509 *issuer = read_certificate(authority->chain);
    EVP_PKEY *issuer_key = read_key(authority->key);
    struct sf_keypair pair = sign(certificate, key, issuer, issuer_key);
    X509_free(issuer);
    EVP_PKEY_free(issuer_key);
    return pair;
}

static bool leads_to(STACK_OF(X509) * chain, const char *trust)
{
    STACK_OF(X509) *roots = read_certificates(trust);
    X509_STORE_CTX *context = X509_STORE_CTX_new();
    must(context && X509_STORE_CTX_init(context, NULL, sk_X509_value(chain, 0), chain));
    X509_STORE_CTX_set0_trusted_stack(context, roots);
    X509_STORE_CTX_set_flags(context, X509_V_FLAG_PARTIAL_CHAIN | X509_V_FLAG_NO_CHECK_TIME);
    bool verified = X509_verify_cert(context) == 1;
    X509_STORE_CTX_free(context);
    sk_X509_pop_free(roots, X509_free);
    return verified;
}

sf_status sf_x509_check(const struct sf_keypair *pair, struct sf_error *err)
{
    STACK_OF(X509) *chain = read_certificates(pair->chain);
    EVP_PKEY *key = read_key(pair->key);
    const char *problem = NULL;
    if (sk_X509_num(chain) < 1)
        problem = "the certificate is not PEM";
    else if (!key)
        problem = "the key is not an unencrypted PEM key";
    else if (!X509_check_private_key(sk_X509_value(chain, 0), key))
        problem = "the key is not the certificate's";
    else if (!leads_to(chain, pair->trust))
        problem = "the certificate was not issued by the CA";
    ERR_clear_error();
    EVP_PKEY_free(key);
    sk_X509_pop_free(chain, X509_free);
    return problem ? sf_fail(err, SF_EINVAL, "%s", problem) : SF_OK;
}

static int64_t seconds_of(const ASN1_TIME *time)
{
    struct tm parts = {0};
    return ASN1_TIME_to_tm(time, &parts) ? timegm(&parts) : 0;
}

struct sf_validity sf_x509_validity(const char *pem)
{
    X509 *certificate = read_certificate(pem);
    if (!certificate)
        return (struct sf_validity){0};
    struct sf_validity validity = {seconds_of(X509_get0_notBefore(certificate)),
                                   seconds_of(X509_get0_notAfter(certificate))};
    X509_free(certificate);
    return validity;
}

bool sf_x509_is_for(const char *pem, const char *host)
{
    X509 *certificate = read_certificate(pem);
    bool matches = certificate && (X509_check_ip_asc(certificate, host, 0) == 1 ||
                                   X509_check_host(certificate, host, 0,
                                                   X509_CHECK_FLAG_NEVER_CHECK_SUBJECT, NULL) == 1);
    X509_free(certificate);
    return matches;
}

char *sf_x509_next(const char **rest)
{
    BIO *bio = reader(*rest);
    X509 *certificate = next_certificate(bio);
    *rest += strlen(*rest) - BIO_ctrl_pending(bio);
    BIO_free(bio);
    char *text = certificate ? certificate_text(certificate) : NULL;
    X509_free(certificate);
    return text;
}

bool sf_x509_bundle_has(const char *bundle, const char *part)
{
    STACK_OF(X509) *have = read_certificates(bundle);
    STACK_OF(X509) *need = read_certificates(part);
    bool has_all = true;
    for (int i = 0; has_all && i < sk_X509_num(need); i++) {
        has_all = false;
        for (int j = 0; !has_all && j < sk_X509_num(have); j++)
            has_all = X509_cmp(sk_X509_value(need, i), sk_X509_value(have, j)) == 0;
    }
    sk_X509_pop_free(have, X509_free);
    sk_X509_pop_free(need, X509_free);
    return has_all;
}
