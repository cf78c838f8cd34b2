int helper();

int tile() {
#ifdef CALL_HELPER
    return TILE * helper();
#else
    return TILE;
#endif
}
