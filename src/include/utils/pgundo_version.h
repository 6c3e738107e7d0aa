/*-------------------------------------------------------------------------
 *
 * pgundo_version.h
 *	  The release number of this fork of PostgreSQL.
 *
 * Portions Copyright (c) 2026, the pgundo contributors
 *
 * src/include/utils/pgundo_version.h
 *
 *-------------------------------------------------------------------------
 */
#ifndef PGUNDO_VERSION_H
#define PGUNDO_VERSION_H

#define PGUNDO_VERSION "0.2.0"

#endif							/* PGUNDO_VERSION_H */
