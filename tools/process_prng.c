// Wine 8 lacks bcryptprimitives.dll, from which Polars and all else written in Rust take random bytes.
#include <windows.h>
#include <ntsecapi.h>

__declspec(dllexport) BOOL WINAPI ProcessPrng(BYTE* bytes, SIZE_T size) {
  return RtlGenRandom(bytes, (ULONG)size);
}
