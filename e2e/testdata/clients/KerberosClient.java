import com.sun.security.auth.module.Krb5LoginModule;
import java.io.FileInputStream;
import java.nio.charset.StandardCharsets;
import java.security.KeyStore;
import java.security.PrivilegedExceptionAction;
import java.security.cert.CertificateFactory;
import java.util.HashMap;
import java.util.Hashtable;
import java.util.List;
import java.util.Map;
import javax.naming.Context;
import javax.naming.ldap.*;
import javax.net.ssl.SSLContext;
import javax.net.ssl.TrustManagerFactory;
import javax.security.auth.Subject;

/** Binds with GSSAPI and prints who it is. Arguments: URL, CA file, krb5.conf, credential cache. */
public class KerberosClient {
    public static void main(String[] args) throws Exception {
        trust(args[1]);
        System.setProperty("java.security.krb5.conf", args[2]);
        var subject = new Subject();
        var login = new Krb5LoginModule();
        login.initialize(subject, null, new HashMap<>(),
                Map.of("useTicketCache", "true", "ticketCache", args[3], "doNotPrompt", "true"));
        login.login();
        login.commit();

        for (var mutual : List.of("false", "true")) {
            var environment = new Hashtable<>(Map.of(
                    Context.INITIAL_CONTEXT_FACTORY, "com.sun.jndi.ldap.LdapCtxFactory",
                    Context.PROVIDER_URL, args[0],
                    Context.SECURITY_AUTHENTICATION, "GSSAPI",
                    "javax.security.sasl.server.authentication", mutual));
            PrivilegedExceptionAction<LdapContext> bind = () -> new InitialLdapContext(environment, null);
            var context = Subject.doAs(subject, bind);
            byte[] who = context.extendedOperation(new WhoAmI(null)).getEncodedValue();
            System.out.println("mutual=" + mutual + " " + new String(who, StandardCharsets.UTF_8));
            context.close();
        }
    }

    static void trust(String file) throws Exception {
        var store = KeyStore.getInstance(KeyStore.getDefaultType());
        store.load(null, null);
        try (var in = new FileInputStream(file)) {
            store.setCertificateEntry("ca", CertificateFactory.getInstance("X.509").generateCertificate(in));
        }
        var managers = TrustManagerFactory.getInstance(TrustManagerFactory.getDefaultAlgorithm());
        managers.init(store);
        var tls = SSLContext.getInstance("TLS");
        tls.init(null, managers.getTrustManagers(), null);
        SSLContext.setDefault(tls);
    }

    /** RFC 4532, which JNDI lacks. */
    record WhoAmI(byte[] value) implements ExtendedRequest, ExtendedResponse {
        public String getID() { return "1.3.6.1.4.1.4203.1.11.3"; }

        public byte[] getEncodedValue() { return value; }

        public ExtendedResponse createExtendedResponse(String id, byte[] value, int offset, int length) {
            return new WhoAmI(java.util.Arrays.copyOfRange(value, offset, offset + length));
        }
    }
}
