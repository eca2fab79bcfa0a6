// Writes what cuprobe reads (src/gpu/protocol.rs): lines of a token and a JSON record, which no
// probe's own output can resemble.
#pragma once

#include <stdio.h>

namespace cuprobe {
namespace {

// NULL when the program is run by hand.
char* token;
FILE* records;

void put_text(const char* key, const char* text) {
  fprintf(records, ",\"%s\":\"", key);
  for (; *text; ++text) {
    const unsigned char byte = *text;
    fprintf(records, byte < ' ' || byte == '"' || byte == '\\' ? "\\u%04x" : "%c", byte);
  }
  fputc('"', records);
}

void begin_record(const char* kind, const char* name = NULL) {
  fflush(stdout);
  fprintf(records, "%s{\"record\":\"%s\"", token, kind);
  if (name) put_text("name", name);
}

void put_number(const char* key, double value) { fprintf(records, ",\"%s\":%.17g", key, value); }

void end_record() {
  fputs("}\n", records);
  fflush(records);
}

}  // namespace
}  // namespace cuprobe
